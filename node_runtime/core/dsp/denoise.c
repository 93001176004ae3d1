// Takes each band's steady noise out of the spectrum, and measures what is left against a running peak, so that
// neither the microphone's gain nor the site's hum decides the label.
#include "stages.h"

void pondear_denoise(pondear_node *node) {
    const pondear_denoise_config *config = &node->model->front_end.denoise;
    pondear_denoiser *state = &node->denoiser;
    const int16_t *restrict raw = node->bands;
    int16_t *restrict smooth = state->smooth_q8, *restrict floor = state->floor_q8, *restrict clean = state->clean_q8;
    uint8_t *restrict level = state->previous;
    int bands = node->model->front_end.bands, hops = state->idle + 1;
    int32_t smoothing = config->smoothing_q12, rise = config->rise_q8 * hops, best = 0;

    if (!state->peak_q8)
        for (int b = 0; b < bands; b++) floor[b] = (int16_t)((smooth[b] = raw[b]) - config->start_q8);
    for (int b = 0; b < bands; b++) {
        smooth[b] = (int16_t)(smooth[b] + (((raw[b] - smooth[b]) * smoothing + 2048) >> 12));
        floor[b] = (int16_t)pondear_min(floor[b] + rise, smooth[b]);
    }
    state->idle = 0;
    state->peak_q8 = (int16_t)pondear_max(state->peak_q8 - config->decay_q8 * hops, 1);
    if (!node->gate.length) return;

    for (int b = 0; b < bands; b++) {
        int32_t value = raw[b] - config->cuts_q8[pondear_max(0, pondear_min((raw[b] - floor[b]) >> 7, NOISE_CUTS - 1))];
        clean[b] = (int16_t)(value = pondear_max(value, 0));
        best = pondear_max(best, value * 64 + b);
    }
    int32_t peak = pondear_max(state->peak_q8, best >> 6);
    for (int b = 0; b < bands; b++) level[b] = (uint8_t)pondear_max(255 - ((peak - clean[b]) >> 4), 0);
    state->previous = state->level;
    state->level = level;
    state->peak_q8 = (int16_t)peak;
    state->top = (uint8_t)(best & 63);
    state->amplitude = (uint8_t)(1 + ((254 * pondear_exp2_neg_q15((peak - (best >> 6)) >> 1)) >> 15));
}
