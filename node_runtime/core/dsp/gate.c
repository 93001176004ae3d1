// Opens an event when the level rises above an adaptive floor.
#include "stages.h"
#include "transform.h"

void pondear_gate_hear(pondear_gate *gate, const pondear_front_end *front_end, const int16_t *frame) {
    const pondear_gate_config *config = &front_end->gate;
    int count = pondear_min((front_end->hop + config->lag + 1) & ~1, front_end->frame);
    uint32_t energy = pondear_change_energy(frame + front_end->frame - count, count, config->lag);
    int32_t level_q16 = energy ? 256 * log2_q8(energy) : 0;
    int loud = 0;

    if (level_q16) {  // digital silence says nothing of the noise that follows it
        if (!gate->floor_q16) gate->floor_q16 = gate->smooth_q16 = level_q16;
        gate->smooth_q16 = approach(gate->smooth_q16, level_q16, config->smoothing_bits);
        int32_t above_q16 = gate->smooth_q16 - gate->floor_q16;
        gate->floor_q16 += above_q16 < 0 ? above_q16 >> config->fall_bits : config->rise_q16;
        loud = (above_q16 > config->open_q8 * 256 && level_q16 > gate->floor_q16) || gate->quiet >= config->patience;
    }
    gate->quiet = loud ? 0 : (uint16_t)pondear_min(gate->quiet + 1, config->patience);
    if (loud || gate->length) gate->length++;
}
