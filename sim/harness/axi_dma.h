// AXI DMA in direct-register mode, with the traps that AMD's PG021 describes:
// - Idle is 0 until a transfer has ended, and Halted clears a while after Run is set;
// - LENGTH starts a transfer, is ignored while halted or busy, and keeps only its low bits;
// - either Reset bit resets both channels, and reads 1 until that is done;
// - an error halts its channel until a reset, and an address must be aligned to its stream's beats;
// - the last beat that is sent may lack bytes;
// - the receiver ends only on TLAST, fails on a packet longer than LENGTH, and swallows four beats
//   even when it is not armed.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

#include "registers.h"

struct Beat {
    uint32_t data;
    bool last;
};

class AxiDma {
  public:
    static constexpr uint32_t BASE = 0x1F000000; // of `memory`
    std::vector<uint8_t> memory;
    std::deque<Beat> swallowed;

    explicit AxiDma(uint32_t send_bytes) : send_bytes(send_bytes) {}

    uint32_t read(uint32_t offset) {
        const Channel &channel = channel_at(offset);
        switch (offset % PYRO_DMA_RECEIVE) {
        case PYRO_DMA_CONTROL: return (resetting ? PYRO_DMA_RESET : 0) | channel.run * PYRO_DMA_RUN;
        case PYRO_DMA_STATUS:
            if (channel.halted()) return channel.errors | PYRO_DMA_HALTED;
            return channel.idle * PYRO_DMA_IDLE;
        case PYRO_DMA_ADDRESS: return channel.address;
        case PYRO_DMA_LENGTH: return channel.length;
        }
        return 0;
    }

    void write(uint32_t offset, uint32_t value) {
        Channel &channel = channel_at(offset);
        if (resetting) return;
        switch (offset % PYRO_DMA_RECEIVE) {
        case PYRO_DMA_CONTROL:
            if (value & PYRO_DMA_RESET) resetting = DELAY;
            if (!channel.run) channel.starting = DELAY;
            channel.run = (value & PYRO_DMA_RUN) && !channel.errors;
            break;
        case PYRO_DMA_ADDRESS: channel.address = value; break;
        case PYRO_DMA_LENGTH:
            value &= (1u << PYRO_DMA_LENGTH_BITS) - 1;
            if (!value || channel.halted() || channel.busy) break;
            channel.length = value, channel.done = 0, channel.busy = true, channel.idle = false;
            if (channel.address % (&channel == &send ? send_bytes : sizeof Beat::data))
                channel.fail(PYRO_DMA_INTERNAL_ERROR);
            if (uint64_t(channel.address - BASE) + value > memory.size())
                channel.fail(PYRO_DMA_DECODE_ERROR);
        }
    }

    // The stream to the core.
    bool sending() const { return send.busy && !resetting; }
    uint32_t bytes_sent() const { return send.done; }
    const uint8_t *offered() const { return &memory[send.address - BASE + send.done]; }
    uint32_t bytes_offered() const { return std::min(send_bytes, send.length - send.done); }
    bool offers_last() const { return send.done + send_bytes >= send.length; }
    void taken() {
        if ((send.done += send_bytes) >= send.length) send.finish();
    }
    void fail_to_read() { send.fail(PYRO_DMA_SLAVE_ERROR); }

    // The stream from the core.
    bool ready() const { return swallowed.size() < 4; }

    void tick() {
        if (resetting && !--resetting) send = receive = Channel(), swallowed.clear();
        for (Channel *channel : {&send, &receive}) channel->starting -= channel->starting > 0;
        if (!receive.busy || resetting || swallowed.empty()) return;
        const Beat beat = swallowed.front();
        swallowed.pop_front();
        if (receive.done >= receive.length) return receive.fail(PYRO_DMA_INTERNAL_ERROR);
        std::memcpy(&memory[receive.address - BASE + receive.done], &beat.data, sizeof beat.data);
        receive.done += sizeof beat.data;
        if (beat.last) receive.length = receive.done, receive.finish();
    }

  private:
    static constexpr unsigned DELAY = 40; // cycles
    const uint32_t send_bytes;            // in a beat

    struct Channel {
        bool run = false, idle = false, busy = false;
        unsigned starting = 0;
        uint32_t errors = 0, address = 0, length = 0, done = 0;

        bool halted() const { return !run || starting; }
        void finish() { busy = false, idle = true; }
        void fail(uint32_t error) { errors |= error, run = busy = false; }
    };
    Channel send, receive;
    unsigned resetting = 0;

    Channel &channel_at(uint32_t offset) { return offset < PYRO_DMA_RECEIVE ? send : receive; }
};
