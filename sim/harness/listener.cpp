// Plays a microphone's words to a listener over I2S, and prints what its pins and its probe show.
//
// Arguments: the cycles of a serial bit, the cycles to go on after the last word, and the scope,
// valid wire and data wire of the codes. Standard input holds the words. Each line of output is a
// word of `codes`, a change of the `fault` pin, a `line` of text with the pins, or a `broken` rule.
// The second and third also say how many words had been sent.
//
// The caller defines CLOCK, the top module's port, and RELEASE, which lets go of its resets.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "Vtop.h"
#include "probes.h"

namespace {

constexpr int WORD_BITS = 24, SLOT_CLOCKS = 32;

[[noreturn]] void broken(const char *rule) {
    std::printf("broken %s\n", rule);
    std::exit(0);
}

// It reads `ws` as `sck` rises, and sends in the left slot as it falls. Between words, `sd` is noise.
struct Microphone {
    std::vector<int32_t> words;
    size_t sent = 0;
    int clocks = -1; // since `ws` changed
    bool sck = false, ws = false;
    uint32_t noise = 1;

    void follow(Vtop &top) {
        if (top.sck == sck) return;
        sck = top.sck;
        if (sck) {
            if ((++clocks == SLOT_CLOCKS) != (top.ws != ws)) broken("a slot is not 32 clocks long");
            if (top.ws != ws) clocks = 0, ws = top.ws, sent += ws;
        } else if (!ws && clocks < WORD_BITS && sent < words.size()) {
            top.sd = words[sent] >> (WORD_BITS - 1 - clocks) & 1;
        } else {
            noise = noise * 1664525 + 1013904223;
            top.sd = noise >> 31;
        }
    }
};

// Samples each bit in its middle.
struct Terminal {
    uint64_t divider, cycles = 0;
    unsigned letter = 0;
    std::string text;

    bool ends_line(bool level) {
        if (!cycles && level) return false;
        const uint64_t bit = cycles / divider;
        if (cycles++ % divider != divider / 2) return false;
        if (bit <= 8) return letter = letter >> 1 | level << 7, false;
        if (!level) broken("a letter has no stop bit");
        cycles = 0;
        if (letter != '\r' && letter != '\n') text += char(letter);
        return letter == '\n';
    }
};

} // namespace

int main(int, char **argv) {
    Vtop top(Verilated::threadContextp(), "");
    Microphone microphone;
    for (int32_t word; std::fread(&word, sizeof word, 1, stdin);) microphone.words.push_back(word);
    Terminal terminal{std::strtoull(argv[1], nullptr, 10)};
    const Probe codes(argv[3], argv[4], argv[5]);

    const auto cycle = [&] { top.CLOCK = 0, top.eval(), top.CLOCK = 1, top.eval(); };
    RELEASE
    cycle();
    bool fault = true;
    for (uint64_t left = std::strtoull(argv[2], nullptr, 10); left; cycle()) {
        left -= microphone.sent >= microphone.words.size();
        microphone.follow(top);
        if (*codes.valid) {
            uint32_t word = 0;
            std::memcpy(&word, codes.data, codes.size);
            std::printf("codes %u\n", word);
        }
        if (top.fault != fault) std::printf("fault %zu %d\n", microphone.sent, fault = top.fault);
        if (terminal.ends_line(top.uart)) {
            std::printf("line %zu %d %d %d %s\n", microphone.sent, top.alarm, top.fault, top.heartbeat,
                        terminal.text.c_str());
            terminal.text.clear();
        }
    }
}
