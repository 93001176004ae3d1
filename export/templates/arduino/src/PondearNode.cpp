#include "PondearNode.h"

#include <math.h>

namespace {

const int32_t STRETCH = 2048;  // samples over which a level is measured
const uint32_t FIRST_HEARTBEAT_S = 10;

Print *output;  // the core's writer takes no context
void put(uint8_t byte) { output->write(byte); }

}  // namespace

PondearNode::PondearNode(const char *name) : name_(name) { pondear_init(&node_, &pondear_trained_model, arena_); }

void PondearNode::measure(const int16_t *samples, size_t count) {
    if (!numbered_ && node_.clock < PONDEAR_RATE) noise_ = pondear_crc32(noise_, samples, 2 * count);
    for (size_t i = 0; i < count; i++) {
        int32_t sample = samples[i];
        heard_ = true;
        clipped_ += sample >= 32767 || sample <= -32767;
        sum_ += sample;
        squares_ += (uint32_t)(sample * sample);
        if (++length_ < STRETCH) continue;
        float variance = (float)(squares_ * STRETCH - (uint64_t)((int64_t)sum_ * sum_)) / (STRETCH * STRETCH);
        if (variance > 0 && (quietest_ == 0 || variance < quietest_)) quietest_ = variance;
        squares_ = 0;
        sum_ = length_ = 0;
    }
}

// The boot id is fixed at the first packet, by when the microphone's noise has made it unique.
pondear_sender *PondearNode::sender() {
    if (!numbered_) pondear_sender_init(&sender_, &pondear_trained_model, noise_ ^ (uint32_t)micros());
    numbered_ = true;
    sender_.now = node_.clock + node_.filled;
    return &sender_;
}

void PondearNode::print(Print &out, const pondear_event &event) const {
    out.print((double)event.start / PONDEAR_RATE, 3);
    out.print("\t");
    out.print(event.confidence / 255.0, 3);
    out.print("\t");
    out.println(label(event));
}

void PondearNode::send(Print &out, const pondear_event &event) {
    pondear_sender *numbering = sender();
    output = &out;
    pondear_send_detection(numbering, &event, numbering->now, name_, put);
}

void PondearNode::sendHeartbeat(Print &out, uint32_t everySeconds) {
    uint32_t now = millis();
    if ((now - beatMs_) / 1000 < (beaten_ ? everySeconds : FIRST_HEARTBEAT_S)) return;

    pondear_heartbeat beat = {};
    beat.time = sender()->now;
    beat.clipped = clipped_;
    beat.dropped_s = (missed_ + PONDEAR_MICROPHONE_RATE - 1) / PONDEAR_MICROPHONE_RATE;
    beat.interval_s = everySeconds;
    beat.flags = !heard_ ? PONDEAR_STALLED : quietest_ == 0 ? PONDEAR_SILENT : 0;
    beat.floor_db = PONDEAR_NO_AUDIO;
    if (quietest_ > 0) beat.floor_db = (uint8_t)(0.5f - 10 * log10f(quietest_ / (32768.0f * 32768.0f)));
    uint8_t packet[PONDEAR_HEADER_BYTES + PONDEAR_HEARTBEAT_BYTES];
    output = &out;
    pondear_send_frame(name_, packet, pondear_pack_heartbeat(&sender_, packet, 0, &beat), put);

    beatMs_ = now;
    beaten_ = true;
    heard_ = false;
    clipped_ = missed_ = 0;
    quietest_ = 0;
}

size_t PondearNode::packForLoRaWan(const pondear_event &event, uint8_t (&payload)[PONDEAR_SHORT_PACKET_BYTES]) {
    return pondear_pack_short_detection(sender(), payload, 0, &event);
}
