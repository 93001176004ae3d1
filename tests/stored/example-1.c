// Prints what a node would transmit: start and end in seconds, confidence and label, with tabs between.
// It reads raw mono int16 at PONDEAR_RATE, from the file that is named or from standard input.
#include <stdio.h>
#include <string.h>

#include "pondear_model.h"

static uint32_t arena[PONDEAR_ARENA_WORDS];
static pondear_node node;

static void report(const pondear_event *event) {
    if (!event || !event->accepted) return;
    printf("%.3f\t%.3f\t%.3f\t%s\n", (double)event->start / PONDEAR_RATE, (double)event->end / PONDEAR_RATE,
           event->confidence / 255.0, pondear_labels[event->label]);
    fflush(stdout);
}

int main(int argc, char **argv) {
    FILE *audio = argc > 1 ? fopen(argv[1], "rb") : stdin;
    int16_t block[256];  // any size gives the same results
    size_t count, total = 0;
    if (!audio) {
        perror(argv[1]);
        return 1;
    }

    pondear_init(&node, &pondear_trained_model, arena);
    while ((count = fread(block, sizeof *block, sizeof block / sizeof *block, audio))) {
        const int16_t *samples = block;
        if (!total && count > 1 && !memcmp(block, "RIFF", 4)) {
            fprintf(stderr, "This is a WAV file. Convert it: ffmpeg -i IN.wav -f s16le -ac 1 -ar %ld OUT.raw\n",
                    (long)PONDEAR_RATE);
            return 1;
        }
        total += count;
        while (count) report(pondear_push(&node, &samples, &count));
    }
    report(pondear_flush(&node));
    return 0;
}
