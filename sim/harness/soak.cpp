// Plays episodes of input beats to the core with random pauses, and prints what comes back.
//
// Arguments: a seed, the cycles of silence that count as a hang, and the address and word of the
// soft reset. Standard input holds each `Episode`, followed by its `Beat`s. Each line of output is
// a result beat, `end` and the cycles when an episode's reset is over, or a broken rule.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "Vtop.h"
#include "verilated.h"
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

namespace {

struct Episode {
    uint32_t beats, packets;
    uint32_t longest_gap, longest_stall; // in cycles; 0 for a side that never pauses
    uint32_t cut;                        // the cycle of the reset; 0 to wait for every result
    uint32_t reset_cycles;               // 0 for the soft reset
};

struct Beat {
    uint32_t data[sizeof Vtop::s_axis_tdata / 4], keep, last;
};

struct Answer {
    uint32_t data, keep, last;
};

constexpr unsigned SHORT_RUN = 4, STALL_RARITY = 8, QUIET_CYCLES = 20;
std::mt19937 chance;

// Short runs of work and of rest. One rest in `rarity` may be as long as `longest`.
struct Pauses {
    uint32_t longest, rarity, left = 0;
    bool paused = false;

    bool next() {
        if (!left) {
            paused = longest && !paused;
            left = 1 + chance() % (paused && chance() % rarity == 0 ? longest : SHORT_RUN);
        }
        return --left, paused;
    }
};

[[noreturn]] void broken(const char *rule) {
    std::printf("broken %s\n", rule);
    std::exit(0);
}

Beat noise() {
    Beat beat{{}, uint32_t(chance() % (1 << sizeof beat.data)), uint32_t(chance() % 2)};
    for (uint32_t &word : beat.data) word = chance();
    return beat;
}

void edge(Vtop &top, bool high) { top.aclk = high, top.eval(); }

void reset(Vtop &top, uint32_t cycles) {
    top.aresetn = 0;
    while (cycles--) edge(top, 0), edge(top, 1);
    top.aresetn = 1;
}

uint64_t play(Vtop &top, const Episode &episode, const std::vector<Beat> &beats, uint64_t patience) {
    Pauses gaps{episode.longest_gap, 1 + episode.beats / episode.packets};
    Pauses stalls{episode.longest_stall, STALL_RARITY};
    uint32_t sent = 0, asked = 0, answered = 0, quiet = 0;
    bool offering = false, stalled = false, resetting = false;
    Answer held{};
    for (uint64_t cycle = 1, silence = 0;; ++cycle) {
        quiet += answered >= episode.packets;
        if (!resetting && (cycle == episode.cut || quiet > QUIET_CYCLES)) {
            if (episode.reset_cycles) return reset(top, episode.reset_cycles), cycle;
            top.s_axi_awvalid = top.s_axi_wvalid = resetting = true;
        }
        offering = (!gaps.next() || offering) && sent < beats.size();
        const Beat beat = offering ? beats[sent] : noise();
        top.s_axis_tvalid = offering;
        std::memcpy(&top.s_axis_tdata, beat.data, sizeof beat.data);
        top.s_axis_tkeep = beat.keep, top.s_axis_tlast = beat.last;
        top.m_axis_tready = !stalls.next();
        edge(top, 0);

        const Answer out{top.m_axis_tdata, top.m_axis_tkeep, top.m_axis_tlast};
        if (stalled && !(top.m_axis_tvalid && out.data == held.data && out.last == held.last))
            broken("a stalled result beat changed or was withdrawn");
        if (top.m_axis_tvalid && answered >= asked) broken("a result came before its packet had ended");
        stalled = top.m_axis_tvalid && !top.m_axis_tready, held = out;
        silence += top.m_axis_tready && (offering || sent == beats.size());
        if (top.m_axis_tvalid && top.m_axis_tready) {
            std::printf("beat %u %u %u\n", out.data, out.keep, out.last);
            if (out.last) ++answered, silence = 0;
        }
        if (offering && top.s_axis_tready) ++sent, asked += beat.last, offering = false, silence = 0;
        if (silence > patience) broken("watchdog: the core hangs");
        const bool written = top.s_axi_awready, done = resetting && top.s_axi_bvalid;
        edge(top, 1);
        if (written) top.s_axi_awvalid = top.s_axi_wvalid = 0;
        if (done) return cycle;
    }
}

} // namespace

int main(int, char **argv) {
    const auto argument = [&](int at) { return std::strtoull(argv[at], nullptr, 10); };
    VerilatedContext context;
    Vtop top(&context, "");
    chance.seed(argument(1));
    top.s_axi_awaddr = argument(3), top.s_axi_wdata = argument(4);
    top.s_axi_wstrb = 0xf, top.s_axi_bready = 1;
    reset(top, 1);
    for (Episode episode; std::fread(&episode, sizeof episode, 1, stdin);) {
        std::vector<Beat> beats(episode.beats);
        if (std::fread(beats.data(), sizeof(Beat), beats.size(), stdin) != beats.size()) return 1;
        std::printf("end %llu\n", (unsigned long long)play(top, episode, beats, argument(2)));
    }
#if VM_COVERAGE
    context.coveragep()->write(std::string("coverage-") + argv[1] + ".dat");
#endif
}
