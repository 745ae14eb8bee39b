// The peer for Launch.launch: a bare C loop of cuLaunchKernel, which is passed in by address.
typedef int (*Launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                      void*, void**, void**);

int launch_loop(Launch launch, void* function, void** parameters, unsigned blocks, int count) {
    int status = 0;
    for (int i = 0; i < count; ++i)
        status |= launch(function, blocks, 1, 1, 256, 1, 1, 0, 0, parameters, 0);
    return status;
}
