// A pondear node for Arduino: samples in, labels out. Make one, as a global, since it holds the core's memory.
#ifndef PONDEAR_NODE_H
#define PONDEAR_NODE_H

#include <Arduino.h>

#include "PondearResampler.h"
#include "pondear/packet.h"

static_assert(sizeof(int) >= 4, "pondear needs a 32-bit board");

class PondearNode {
  public:
    // The name is the node's at the gateway: up to 32 letters, digits, dots, hyphens and underscores.
    // Without one, the gateway names the node after its port.
    explicit PondearNode(const char *name = "");

    // Takes mono samples at PONDEAR_MICROPHONE_RATE, and calls detected(event) for each detection.
    template <typename Callback>
    void hear(const int16_t *samples, size_t count, Callback detected) {
        measure(samples, count);
        resampler_.convert(samples, count, [&](const int16_t *block, size_t length) {
            while (const pondear_event *event = pondear_push(&node_, &block, &length))
                if (event->accepted) detected(*event);
        });
    }

    // Notes samples that were lost before they reached `hear`, for the next heartbeat.
    void missed(uint32_t samples) { missed_ += samples; }

    static const char *label(const pondear_event &event) { return pondear_labels[event.label]; }

    // Prints a line: the start in seconds since the node began, the confidence and the label.
    void print(Print &out, const pondear_event &event) const;

    // Sends a detection to `pondear gateway run --from serial://...`. It is sent once, and is not queued.
    void send(Print &out, const pondear_event &event);

    // Sends a heartbeat if one is due, so that the gateway can tell a deaf node from a quiet night.
    // Call it in every loop(), whether or not samples came.
    void sendHeartbeat(Print &out, uint32_t everySeconds = 600);

    // Packs a detection for your LoRaWAN stack, and returns its size. Send it on PONDEAR_LORAWAN_PORT.
    size_t packForLoRaWan(const pondear_event &event, uint8_t (&payload)[PONDEAR_SHORT_PACKET_BYTES]);

  private:
    void measure(const int16_t *samples, size_t count);
    pondear_sender *sender();

    const char *name_;
    PondearResampler resampler_;
    pondear_node node_;
    pondear_sender sender_;
    uint32_t arena_[PONDEAR_ARENA_WORDS];
    uint32_t noise_ = 0;  // a checksum of the first samples, which makes the boot id
    bool numbered_ = false, beaten_ = false;

    // Since the last heartbeat.
    uint32_t beatMs_ = 0, clipped_ = 0, missed_ = 0;
    bool heard_ = false;
    float quietest_ = 0;  // the lowest variance above zero in any stretch

    // The stretch that is being measured.
    uint64_t squares_ = 0;
    int32_t sum_ = 0, length_ = 0;
};

#endif
