// TFLite Micro's microfrontend, without its optional gain control. It has no DCT.
#include <stdio.h>
#include <stdlib.h>

#include "tables.h"
#include "tensorflow/lite/experimental/microfrontend/lib/frontend_util.h"

static FrontendState state;

extern "C" {
int16_t input[HOP];
const uint16_t *output;
char heap[64 << 10];
size_t heap_used;

void *malloc(size_t bytes) { return heap + (heap_used += (bytes + 3) & ~3u) - ((bytes + 3) & ~3u); }
void *calloc(size_t count, size_t bytes) { return malloc(count * bytes); }
void free(void *) {}
int fprintf(FILE *, const char *, ...) { __builtin_trap(); }  // it prints only when it fails
size_t fwrite(const void *, size_t, size_t, FILE *) { __builtin_trap(); }

void setup(void) {
    FrontendConfig config;
    FrontendFillConfigWithDefaults(&config);
    config.window.size_ms = FRAME / 16;
    config.window.step_size_ms = HOP / 16;
    config.filterbank.num_channels = BANDS;
    FrontendPopulateState(&config, &state, 16000);
}

void step(void) {
    size_t taken;
    for (size_t done = 0; done < HOP; done += taken)
        output = FrontendProcessSamples(&state, input + done, HOP - done, &taken).values;
}
}
