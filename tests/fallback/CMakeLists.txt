# Random programs are compared with the same plain evaluation as those of every back end.
target_sources(test_fallback PRIVATE ../backends/reference.cpp)
