/* Prints where the firmware's ports will look for the core on a board. */
#include <stdio.h>

#include "model.h"

int main(int argc, char **argv)
{
    (void)argc, (void)argv;
    printf("%s", PYRO_DEVICE_NAME);
#ifdef PYRO_CORE_BASE
    printf(" at 0x%08lX", (unsigned long)PYRO_CORE_BASE);
#endif
#ifdef PYRO_DMA_BASE
    printf(" with its DMA at 0x%08lX", (unsigned long)PYRO_DMA_BASE);
#endif
    return 0;
}
