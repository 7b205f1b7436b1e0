// The simulator's loop under cocotb. It makes the clock and records the probes itself, so that
// Python wakes only for what a bench waits on. The caller defines CLOCK, the top module's pin, and
// HALF_PERIOD in picoseconds. The one argument, if any, names a file for the waveform.
#include <algorithm>

#include "Vtop.h"
#include "probes.h"
#include "verilated_vpi.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

static std::vector<Probe> probes;

// `bench/watcher.py` calls these.
extern "C" {
void vlog_startup_routines_bootstrap(); // cocotb's

size_t probe_add(const char *scope, const char *valid, const char *data) {
    probes.emplace_back(scope, valid, data);
    return probes.size() - 1;
}
void probe_remove_all() { probes.clear(); }
void probe_forget(size_t at) { probes[at].beats.clear(); }
size_t probe_beat_bytes(size_t at) { return probes[at].size; }
size_t probe_bytes(size_t at) { return probes[at].beats.size(); }
const uint8_t *probe_data(size_t at) { return probes[at].beats.data(); }
}

// Whether any change woke Python, which may then have changed more.
static bool report_changes() {
    bool woken = false;
    while (VerilatedVpi::callValueCbs()) woken = true;
    return woken;
}

// One time step. What Python writes at a clock edge reaches the wires only after that edge.
static void settle(Vtop &top, bool woken) {
    do {
        top.eval();
        VerilatedVpi::clearEvalNeeded();
        if (!(woken |= report_changes())) return;
        VerilatedVpi::doInertialPuts();
        report_changes();
        if (VerilatedVpi::evalNeeded()) continue;
        VerilatedVpi::callCbs(cbReadWriteSynch);
        VerilatedVpi::doInertialPuts();
        report_changes();
    } while (VerilatedVpi::evalNeeded());
    VerilatedVpi::callCbs(cbReadOnlySynch);
}

int main(int argc, char **argv) {
    VerilatedContext &context = *Verilated::threadContextp();
    context.commandArgs(argc, argv);
    context.fatalOnVpiError(false); // cocotb asks for things that Verilator lacks
    context.traceEverOn(VM_TRACE);
    Vtop top(&context, "");
#if VM_TRACE
    VerilatedVcdC waveform;
    top.trace(&waveform, 99);
    waveform.open(argv[1]);
#endif
    vlog_startup_routines_bootstrap();
    VerilatedVpi::callCbs(cbStartOfSimulation);

    uint64_t next_edge = HALF_PERIOD;
    for (bool woken = true; !context.gotFinish();) {
        settle(top, woken);
#if VM_TRACE
        waveform.dump(context.time());
#endif
        const uint64_t next_timer = VerilatedVpi::cbNextDeadline();
        context.time(std::min(next_edge, next_timer));
        woken = VerilatedVpi::callCbs(cbNextSimTime);
        if (context.time() == next_edge) {
            if (!top.CLOCK)
                for (Probe &probe : probes) probe.sample();
            top.CLOCK = !top.CLOCK;
            next_edge += HALF_PERIOD;
            woken |= report_changes();
        }
        if (context.time() == next_timer) VerilatedVpi::callTimedCbs(), woken = true;
    }
    top.final();
    VerilatedVpi::callCbs(cbEndOfSimulation);
#if VM_TRACE
    waveform.close();
#endif
#if VM_COVERAGE
    context.coveragep()->write();
#endif
}
