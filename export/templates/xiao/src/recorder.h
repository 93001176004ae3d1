// Cuts a clip of a detection out of the microphone's ring.
#ifndef RECORDER_H
#define RECORDER_H

#include "clips.h"

// Keeps it, if it is among the best. The detection lasted from `start_ms` to `end_ms`, and the microphone's block
// number 0 began at `origin_ms`. `clip` needs neither its time nor its length.
void offer_clip(pondear_clip *clip, int64_t origin_ms, int64_t start_ms, int64_t end_ms);

#endif
