# The harness counts allocations as it does for test_jit. The stand-in's own are not wrapped.
target_sources(test_cuda PRIVATE ../jit/harness.cpp)
target_link_options(test_cuda PRIVATE LINKER:--wrap=_Znwm,--wrap=_ZnwmSt11align_val_t
                    LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_create)
