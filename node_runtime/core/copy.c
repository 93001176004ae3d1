// Moves samples, in the largest pieces that their alignment allows.
#include "arith.h"
#include "kernels.h"

typedef struct {
    uint32_t words[8];
} ANY_TYPE piece;

void pondear_copy_samples(int16_t *to, const int16_t *from, size_t count) {
    const int16_t *end = from + count;
    if (!HAS_VECTORS && !(((uintptr_t)to | (uintptr_t)from) & 3))
        for (const int16_t *last = from + (count & ~15u); from != last;) {
            *(piece *)to = *(const piece *)from;
            to += 16, from += 16;
            HOLD(to);
            HOLD(from);
        }
    while (from != end) *to++ = *from++;
}
