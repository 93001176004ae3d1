// The level that the gate hears. Two neighbours of every four samples give it nearly as well as all would:
// unlike evenly spaced ones, they cannot both fall on a tone's zero crossings.
#include "arith.h"
#include "kernels.h"

uint32_t pondear_change_energy(const int16_t *samples, int count, int lag) {
    int eights = (count - lag) / 8;
    const int16_t *now = samples + count - 8 * eights, *then = now - lag;
    int32_t sum = 0;
    for (const int16_t *end = samples + count; now != end;) {
        sum = add_changes(now, then, sum);
        now += 8, then += 8;
        HOLD(now);
        HOLD(then);
    }
    return 2 * (uint32_t)sum;
}
