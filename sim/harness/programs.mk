# Links a program around a verilated model. PROGRAM_SOURCES and PROGRAM_LIBS come from the caller.
include Vtop.mk

PROGRAM_OBJECTS = $(addsuffix .o,$(basename $(PROGRAM_SOURCES)))

%.o: %.c
	$(CXX) -x c -std=c99 -O2 $(PROGRAM_FLAGS) -c -o $@ $<

program: $(PROGRAM_OBJECTS)
	$(LINK) $(LDFLAGS) $^ Vtop__ALL.a runtime/*.o $(PROGRAM_LIBS) $(LDLIBS) -o $@

runtime: $(VK_GLOBAL_OBJS)
