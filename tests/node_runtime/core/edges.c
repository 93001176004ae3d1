// Drives the input stage and the packet encoder with extreme values, in buffers of exactly the stated sizes.
#include <stdio.h>
#include <stdlib.h>

#include "input.h"
#include "packet.h"

static uint8_t extreme(void) {
    static const uint8_t bytes[] = {0x00, 0x7F, 0x80, 0xFF, 0xC0, 0xDB};
    return bytes[rand() % 6];
}

static size_t convert(void) {
    pondear_input input = {0};
    pondear_resampler *resampler = &input.resampler;
    pondear_format *format = &input.format;
    size_t total = 0;
    format->width = 1 + rand() % 4;
    format->offset = rand() % 2 * format->width;
    format->stride = format->offset + format->width;
    resampler->phases = 2 + rand() % 5;
    resampler->whole = rand() % 4;
    resampler->part = 1 + rand() % (resampler->phases - 1);
    resampler->length = 4 + rand() % 300;
    if (rand() % 2) {  // a recursive filter
        pondear_resampler recursive = {NULL, 0, 1, 2 + rand() % 2, 0};
        *resampler = recursive;
    }
    int16_t *taps = malloc(2u * resampler->phases * resampler->length);
    for (int i = 0; i < resampler->phases * resampler->length; i++) taps[i] = 65000 / resampler->length;
    resampler->taps_q14 = taps;
    input.history = resampler->length ? calloc(resampler->length + PONDEAR_INPUT_CHUNK, 2) : NULL;
    for (int block = 0; block < 20; block++) {
        size_t count = 1 + rand() % 2000, step = resampler->whole * resampler->phases + resampler->part;
        uint8_t *bytes = malloc(count * format->stride), held = extreme();
        int16_t *output = malloc(2 * (count * resampler->phases / step + 1));
        pondear_level level;
        for (size_t i = 0; i < count * format->stride; i++) bytes[i] = block % 4 ? held : extreme();
        input.gain_bits = rand() % 21 - 10;
        input.gain_q7 = 128 + rand() % 2 * 128;
        pondear_input_measure(format, bytes, count, &level);
        total += pondear_input_convert(&input, bytes, count, output);
        free(bytes);
        free(output);
    }
    free(taps);
    free(input.history);
    return total;
}

static void fill(void *value, size_t size) {
    while (size--) ((uint8_t *)value)[size] = extreme();
}

static void ignore(uint8_t byte) { (void)byte; }

static int pack(void) {
    uint8_t full[PONDEAR_HEADER_BYTES + PONDEAR_HEARTBEAT_BYTES], small[PONDEAR_SHORT_PACKET_BYTES];
    pondear_sender sender;
    pondear_event event;
    pondear_heartbeat beat;
    pondear_count count;
    fill(&sender, sizeof sender);
    fill(&event, sizeof event);
    fill(&beat, sizeof beat);
    fill(&count, sizeof count);
    pondear_send_detection(&sender, &event, sender.now, "pond", ignore);
    return pondear_pack_detection(&sender, full, 0, &event) == PONDEAR_HEADER_BYTES + PONDEAR_DETECTION_BYTES &&
           pondear_pack_heartbeat(&sender, full, 0, &beat) == sizeof full &&
           pondear_pack_short_detection(&sender, small, 0, &event) == sizeof small &&
           pondear_pack_short_heartbeat(&sender, small, 0, &beat) == sizeof small &&
           pondear_pack_short_count(&sender, small, 0, &count) == sizeof small;
}

int main(void) {
    int good = 0;
    for (int round = 0; round < 100; round++) good += convert() > 0;
    for (int round = 0; round < 10000; round++) good += pack();
    printf("%d\n", good);
    return 0;
}
