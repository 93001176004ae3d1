// Runs a model from its binary form, in place, so that firmware can take a new model without being rebuilt.
// docs/formats.md gives the bytes.
//
//     static pondear_model model;
//     if (pondear_load(&model, slot, sizeof slot, ARENA_WORDS) == PONDEAR_LOADED) pondear_init(&node, &model, arena);
#ifndef PONDEAR_LOADER_H
#define PONDEAR_LOADER_H

#include "pondear.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    PONDEAR_LOADED = 0,
    PONDEAR_MISALIGNED = -1,   // the bytes do not start at a multiple of 4
    PONDEAR_NOT_A_MODEL = -2,  // as erased flash is not
    PONDEAR_CUT_OFF = -3,
    PONDEAR_BAD_CHECKSUM = -4,
    PONDEAR_TOO_NEW = -5,         // it has a version or a pooling block that this core lacks
    PONDEAR_INVALID = -6,         // its parts do not fit together or are out of range
    PONDEAR_ARENA_TOO_SMALL = -7  // the model is filled, so pondear_arena_words gives what it needs
} pondear_status;

// Checks the bytes, and fills `model` with pointers into them, so they must outlive it. `size` may exceed the
// model's own. No bytes that pass can make the core overflow or leave its memory. After an error, do not run `model`.
pondear_status pondear_load(pondear_model *model, const void *bytes, size_t size, size_t arena_words);

// Of bytes that have loaded: how many the model takes, and a class's name in UTF-8, or NULL if there is no such class.
size_t pondear_stored_bytes(const void *bytes);
const char *pondear_label(const void *bytes, int label);

#ifdef __cplusplus
}
#endif
#endif
