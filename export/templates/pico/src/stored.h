// The settings and the model, each in its own part of the flash. `pondear export` writes them as UF2 files.
#ifndef STORED_H
#define STORED_H

#include "listener.h"

#define SETTINGS_ADDRESS 0x10080000
#define MODEL_ADDRESS 0x10100000
#define MODEL_SLOT_BYTES 0x80000

enum { STORED_ARENA_WORDS = 16384, STORED_HISTORY_LENGTH = 2048 };

// Each returns NULL, or else what is wrong: then nothing that it has filled in may be used.
const char *stored_settings(const pondear_settings **settings);
const char *stored_model(pondear_model *model, pondear_microphone *microphone);

// Of the model that has loaded.
const char *stored_label(int label);

#endif
