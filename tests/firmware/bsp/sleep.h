/* A stand-in, as xil_io.h is. */
static inline void usleep(unsigned long microseconds) {}
