// Streams packets through the core without pauses, and records its results and probes.
//
// Arguments: words a packet, cycles of silence that count as a hang, cycles of rest after the
// reset, then for each probe its scope, valid wire and data wire. Standard input holds the packets.
// Standard output gets the first packet's latencies from its first and last beat, then the result
// beats and each probe's beats, each after its size.
//
// A model that traces SAIF also writes the packets' switching activity to the file ACTIVITY, with
// HALF_PERIOD picoseconds between the clock's edges. The caller then defines both.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "Vtop.h"
#include "probes.h"
#if VM_TRACE_SAIF
#include "verilated_saif_c.h"
#endif

namespace {

template <typename T> void put(const std::vector<T> &items) {
    const uint64_t bytes = items.size() * sizeof(T);
    std::fwrite(&bytes, sizeof bytes, 1, stdout);
    std::fwrite(items.data(), 1, bytes, stdout);
}

} // namespace

int main(int argc, char **argv) {
    const size_t packet_words = std::strtoull(argv[1], nullptr, 10);
    const uint64_t patience = std::strtoull(argv[2], nullptr, 10);
    const uint64_t rest = std::strtoull(argv[3], nullptr, 10);
    VerilatedContext context;
    context.traceEverOn(VM_TRACE);
    Vtop top(&context, "");
    std::vector<Probe> probes;
    for (int at = 4; at + 2 < argc; at += 3) probes.emplace_back(argv[at], argv[at + 1], argv[at + 2]);
    std::vector<uint32_t> words, results;
    for (uint32_t word; std::fread(&word, sizeof word, 1, stdin);) words.push_back(word);

    const auto clock = [&](bool high) { top.aclk = high, top.eval(); };
    for (uint64_t cycle = 0; cycle < 4 + rest; ++cycle) top.aresetn = cycle >= 2, clock(0), clock(1);
    top.m_axis_tready = 1;
#if VM_TRACE_SAIF
    VerilatedSaifC activity;
    top.trace(&activity, 99);
    activity.open(ACTIVITY);
    uint64_t edges = 0;
    const auto edge = [&](bool high) { clock(high), activity.dump(edges++ * HALF_PERIOD); };
#else
    const auto edge = clock;
#endif

    size_t sent = 0, answered = 0;
    uint64_t first_beat = 0, last_beat = 0, first_answer = 0;
    for (uint64_t cycle = 0, deadline = patience;
         answered < words.size() / packet_words && cycle < deadline; ++cycle) {
        top.s_axis_tvalid = sent < words.size();
        const size_t left = packet_words - sent % packet_words;
        const size_t count = std::min(left, sizeof top.s_axis_tdata / 4); // of words in this beat
        if (top.s_axis_tvalid) std::memcpy(&top.s_axis_tdata, &words[sent], 4 * count);
        top.s_axis_tkeep = (1 << 4 * count) - 1;
        top.s_axis_tlast = count == left;
        edge(0);
        if (top.s_axis_tvalid && top.s_axis_tready) {
            if (sent == 0) first_beat = cycle;
            if (sent < packet_words) last_beat = cycle;
            sent += count;
        }
        if (top.m_axis_tvalid) {
            results.insert(results.end(), {top.m_axis_tdata, top.m_axis_tkeep, top.m_axis_tlast});
            if (top.m_axis_tlast) {
                if (answered++ == 0) first_answer = cycle;
                deadline = cycle + patience;
            }
        }
        for (Probe &probe : probes) probe.sample();
        edge(1);
    }
    put(std::vector<uint64_t>{first_answer - first_beat, first_answer - last_beat});
    put(results);
    for (const Probe &probe : probes) put(probe.beats);
}
