# Compiles a verilated model and the programs around it. UNITS, PROGRAM_FLAGS and PROGRAM_LIBS come
# from the caller, and so do the folders `runtime`, `objects` and `model`.
include Vtop.mk

COMPILE = $(CXX) -O1 $(CXXFLAGS) $(CPPFLAGS)

%.o: %.c
	$(CXX) -x c -std=c99 -O2 $(PROGRAM_FLAGS) -c -o $@ $<

%.o: %.cpp
	$(COMPILE) -include runtime/common.h -c -o $@ $<

objects: $(addsuffix .o,$(basename $(UNITS)))

program:
	$(LINK) $(LDFLAGS) objects/*.o model/*.o runtime/*.o $(PROGRAM_LIBS) $(LDLIBS) -o $@

# Reading Verilator's headers takes as long as compiling a small core, so they are precompiled.
runtime/common.h.gch:
	printf '#include "%s"\n' verilated.h verilated_dpi.h > runtime/common.h
	$(COMPILE) -x c++-header runtime/common.h -o $@

runtime/runtime.o:
	printf '#include "%s.cpp"\n' $(VM_GLOBAL_FAST) $(VM_GLOBAL_SLOW) > runtime.cpp
	$(COMPILE) -c -o $@ runtime.cpp

.PHONY: objects program runtime
runtime: runtime/common.h.gch runtime/runtime.o
