// Firmware that makes one call, which the test has described in RAM.
#include "input.h"
#include "kernels.h"

typedef void any(void);
typedef uint32_t kernel(uint32_t, uint32_t, uint32_t, uint32_t);

// Keeps the kernels in the image.
any *const volatile kernels[] = {(any *)pondear_log2_q8,      (any *)pondear_copy_samples, (any *)pondear_change_energy,
                                 (any *)pondear_spectrum,     (any *)pondear_dct,          (any *)pondear_infer,
                                 (any *)pondear_input_convert};

int main(void) {
    uint32_t *call = (uint32_t *)0x20000100;
    call[0] = ((kernel *)call[0])(call[1], call[2], call[3], call[4]);
    return !kernels[0];
}
