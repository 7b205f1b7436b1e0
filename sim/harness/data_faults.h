// What can go wrong between the driver and a streaming core's register DATA.
#pragma once
#include <cstdint>
#include <string>

#include "model.h"
#include "registers.h"

// Each lasts for a whole sample, so `fault` is the sample's.
struct DataFaults {
    uint64_t words_written = 0, words_read = 0; // of this sample

    // What the driver gets from a register that holds `value`.
    uint32_t read(const std::string &fault, uint32_t offset, uint32_t value) {
        if (offset == PYRO_REG_STATUS && fault == "no_room") return value | PYRO_STATUS_FULL_MASK;
        if (offset == PYRO_REG_STATUS && fault == "no_answer")
            return value & ~PYRO_STATUS_WAITING_MASK;
        if (offset != PYRO_REG_DATA) return value;
        const bool last = ++words_read % (1 + PYRO_PACKET_SCORES) == 0;
        return value ^ (fault == (last ? "wrong_score" : "damaged_answer"));
    }

    // How often the next word that the driver writes reaches the core.
    unsigned copies(const std::string &fault) {
        if (words_written++) return 1;
        if (fault == "lost_word") return 0;
        return fault == "repeated_word" ? 2 : 1;
    }
};
