// Asks the kernel to run a thread sooner after it wakes, for no greater share of a processor.
#pragma once

// For the calling thread. Linux heeds it from 6.12 on, and it does nothing where it cannot be had.
void timeslice_shorten(void);
