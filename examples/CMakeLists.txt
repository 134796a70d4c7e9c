add_executable(guess_fortran guess.f90)
target_link_libraries(guess_fortran PRIVATE oard::fortran)

add_executable(guess_c guess.c)
target_link_libraries(guess_c PRIVATE oard::oard)
target_compile_features(guess_c PRIVATE c_std_99)

add_executable(guess_cpp guess.cpp)
target_link_libraries(guess_cpp PRIVATE oard::oard)
target_compile_features(guess_cpp PRIVATE cxx_std_17)
