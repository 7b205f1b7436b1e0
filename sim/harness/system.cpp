// The firmware's port for simulation: the Verilated core behind a model of AXI DMA and of a cache.
// A streaming core has neither, and its firmware must not touch them.
//
// PYROSPIKE_FAULTS lists what happens to each sample in turn, self-tests included. A `wrong_hash`
// in the list spoils the next reading of the hash instead.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#include "Vtop.h"
#include "axi_dma.h"
#include "data_faults.h"

extern "C" {
#include "model.h"
#include "port.h"
}

namespace {

constexpr unsigned BUS_PATIENCE = 100, PAUSE_CYCLES = 200, CYCLES_PER_MICROSECOND = 100;
constexpr unsigned BEAT_BYTES = sizeof Vtop::s_axis_tdata;

VerilatedContext context;
Vtop top(&context, "");
AxiDma dma(BEAT_BYTES);
std::vector<uint8_t> cache(PYRO_BUFFER_BYTES), clean(PYRO_BUFFER_BYTES);
std::deque<std::string> faults;
std::string fault; // of the sample under way
DataFaults data;
uint64_t quiet_cycles;
uint32_t noise = 1;

// Runs one cycle, and returns what `watched` was at its rising edge.
bool cycle(const CData &watched = top.aclk) {
    noise = noise * 1664525 + 1013904223;
    const bool held = top.s_axis_tvalid && !top.s_axis_tready;
    const bool halfway = dma.bytes_sent() >= PYRO_PACKET_BYTES / (2 * BEAT_BYTES) * BEAT_BYTES;
    if (fault == "dma_error" && dma.sending() && halfway) dma.fail_to_read();
    top.s_axis_tvalid = dma.sending() && (held || noise >> 29);
    if (top.s_axis_tvalid) {
        const unsigned bytes = dma.bytes_offered(), lost = fault == "lost_byte" && halfway;
        std::memcpy(&top.s_axis_tdata, dma.offered(), bytes);
        top.s_axis_tlast = dma.offers_last() && fault != "lost_input_tlast";
        top.s_axis_tkeep = (1 << (bytes - lost)) - 1;
    }
    top.m_axis_tready = dma.ready() && fault != "no_answer" && noise >> 26 & 3;
    top.aclk = 0, top.eval();

    const bool seen = watched;
    const bool sent = top.s_axis_tvalid && top.s_axis_tready;
    const bool received = top.m_axis_tvalid && top.m_axis_tready;
    if (sent) dma.taken();
    if (received) {
        const bool last = top.m_axis_tlast;
        const bool flipped = fault == (last ? "wrong_score" : "damaged_answer");
        dma.swallowed.push_back({top.m_axis_tdata ^ flipped, last && fault != "lost_result_tlast"});
    }
    quiet_cycles = sent || received ? 0 : quiet_cycles + 1;
    top.aclk = 1, top.eval();
    dma.tick();
    return seen;
}

[[noreturn]] void hang(const char *cause) {
    std::fprintf(stderr, "%s\n", cause);
    std::exit(4);
}

// A real bus would hang the processor.
void handshake(CData &ours, const CData &theirs) {
    ours = 1;
    for (unsigned waited = 0; !cycle(theirs); ++waited)
        if (waited >= BUS_PATIENCE) hang("the core's registers do not answer");
    ours = 0;
}

std::string next_fault() {
    if (faults.empty()) return "";
    const std::string first = faults.front();
    faults.pop_front();
    return first;
}

void require_dma() {
    if (PYRO_STREAM) hang("the firmware uses a DMA, which this design lacks");
}

void reset_fabric() {
    for (int at = 0; at < 4; ++at) top.aresetn = at >= 2, cycle();
}

void write_register(uint32_t offset, uint32_t value) {
    top.s_axi_awaddr = offset, top.s_axi_wdata = value, top.s_axi_wstrb = 0xF, top.s_axi_wvalid = 1;
    handshake(top.s_axi_awvalid, top.s_axi_awready);
    top.s_axi_wvalid = 0;
    handshake(top.s_axi_bready, top.s_axi_bvalid);
}

void write_data(uint32_t word) {
    if (!data.words_written) fault = next_fault();
    // A sequence starts with a reset anyway, so there it strikes the second step.
    const uint64_t first_word = PYRO_SEQUENCE ? PYRO_INPUT_BYTES / sizeof word : 0;
    if (fault == "core_reset" && data.words_written == first_word) reset_fabric();
    if (fault == "false_gap") write_register(PYRO_REG_CONTROL, PYRO_CONTROL_GAP_MASK);
    for (unsigned copies = data.copies(fault); copies; --copies) write_register(PYRO_REG_DATA, word);
}

} // namespace

const char *pyro_port_open(pyro_buffer *buffer) {
    const char *listed = std::getenv("PYROSPIKE_FAULTS");
    std::istringstream words(listed ? listed : "");
    for (std::string word; words >> word;) faults.push_back(word);
    dma.memory.assign(PYRO_BUFFER_BYTES, 0);
    reset_fabric();

    // An earlier program was killed. The DMA is full of old beats, a result waits behind them, and
    // another sample has begun.
    dma.swallowed.assign(4, {0xDEAD, false});
    for (const bool last : {true, false}) {
        top.s_axis_tvalid = 1, top.s_axis_tlast = last;
        top.aclk = 0, top.eval(), top.aclk = 1, top.eval();
        for (unsigned at = 0; last && at < PYRO_INTERVAL_CYCLES + BUS_PATIENCE; ++at) cycle();
    }
    for (int at = 0; PYRO_STREAM && at < 3; ++at) write_register(PYRO_REG_DATA, 0xDEAD);
    *buffer = {cache.data(), AxiDma::BASE};
    return nullptr;
}

uint32_t pyro_port_read(pyro_device device, uint32_t offset) {
    if (device == PYRO_DMA) return require_dma(), cycle(), dma.read(offset);
    top.s_axi_araddr = offset;
    handshake(top.s_axi_arvalid, top.s_axi_arready);
    handshake(top.s_axi_rready, top.s_axi_rvalid);
    if (offset == PYRO_REG_HASH_LOW && !faults.empty() && faults.front() == "wrong_hash")
        return next_fault(), top.s_axi_rdata ^ 1;
    if (offset == PYRO_REG_LATENCY) data = {}; // the driver reads it after each sample
    return PYRO_STREAM ? data.read(fault, offset, top.s_axi_rdata) : top.s_axi_rdata;
}

void pyro_port_write(pyro_device device, uint32_t offset, uint32_t value) {
    quiet_cycles = 0;
    if (device == PYRO_DMA) {
        require_dma();
        if (offset == PYRO_DMA_SEND + PYRO_DMA_LENGTH) fault = next_fault();
        dma.write(offset, value), cycle();
        return;
    }
    if (offset == PYRO_REG_CONTROL) fault = ""; // a reset cures it, and a gap starts a sample
    if (offset == PYRO_REG_DATA) return write_data(value);
    write_register(offset, value);
}

// Writes back the lines that the processor changed.
int pyro_port_flush(void) {
    require_dma();
    for (size_t at = 0; at < cache.size(); at += PYRO_CACHE_LINE_BYTES)
        if (std::memcmp(&cache[at], &clean[at], PYRO_CACHE_LINE_BYTES))
            std::memcpy(&dma.memory[at], &cache[at], PYRO_CACHE_LINE_BYTES);
    clean = cache;
    return 1;
}

// A changed line that was not flushed in time is evicted first, over what the DMA wrote.
int pyro_port_invalidate(void) {
    pyro_port_flush();
    std::copy(dma.memory.begin(), dma.memory.end(), cache.begin());
    clean = cache;
    return 1;
}

// Once the streams have been still for longer than any sample takes, time leaps to the timeout.
uint32_t pyro_port_pause(void) {
    for (unsigned at = 0; at < PAUSE_CYCLES; ++at) cycle();
    const bool hung = quiet_cycles > uint64_t{2} * PYRO_INTERVAL_CYCLES + 1000;
    return hung ? PYRO_TIMEOUT_MICROSECONDS : PAUSE_CYCLES / CYCLES_PER_MICROSECOND;
}
