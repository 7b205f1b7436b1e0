// Recording the beats of probes, which are wires that Verilator was told to keep visible.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "verilated.h"
#include "verilated_syms.h"

inline const VerilatedVar &find_wire(const char *scope_name, const char *wire) {
    const VerilatedScope *scope = Verilated::threadContextp()->scopeFind(scope_name);
    const VerilatedVar *found = scope ? scope->varFind(wire) : nullptr;
    if (!found) {
        std::fprintf(stderr, "the Verilog has no wire %s.%s\n", scope_name, wire);
        std::exit(1);
    }
    return *found;
}

struct Probe {
    const uint8_t *valid, *data;
    size_t size;
    std::vector<uint8_t> beats;

    Probe(const char *scope, const char *valid_wire, const char *data_wire)
        : valid(static_cast<uint8_t *>(find_wire(scope, valid_wire).datap())),
          data(static_cast<uint8_t *>(find_wire(scope, data_wire).datap())),
          size(find_wire(scope, data_wire).entSize()) {}

    // Just before the clock rises.
    void sample() {
        if (*valid) beats.insert(beats.end(), data, data + size);
    }
};
