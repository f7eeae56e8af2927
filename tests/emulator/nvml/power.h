/* What a GPU's power sensor shows now. See docs/emulator-libraries.md. Thread-safe. */
#ifndef EMULATOR_NVML_POWER_H
#define EMULATOR_NVML_POWER_H

unsigned instant_milliwatts(int gpu);
unsigned average_milliwatts(int gpu);
unsigned long long counted_millijoules(int gpu);

#endif
