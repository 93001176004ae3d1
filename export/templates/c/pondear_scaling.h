// Turns a row of the feature table into the network's int8 inputs. Written by `pondear export`.
#ifndef PONDEAR_SCALING_H
#define PONDEAR_SCALING_H

#include "pondear_model.h"

static const struct {
    const char *name;
    double centre, gain;
} pondear_columns[PONDEAR_INPUTS] = {
@ROWS@
};

// (feature - centre) * gain, rounded half up and saturated.
static inline int8_t pondear_scale(int column, double feature) {
    double raised = (feature - pondear_columns[column].centre) * pondear_columns[column].gain + 128.5;
    return (int8_t)(raised >= 255 ? 127 : raised >= 0 ? (int)raised - 128 : -128);
}

#endif
