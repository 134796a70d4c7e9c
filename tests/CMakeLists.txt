set(geometries "${PROJECT_SOURCE_DIR}/examples/geometries")
set(ends "${geometries}/ethyl-formate.xyz" "${geometries}/ethylene-and-formic-acid.xyz")
set(saddle "${geometries}/ethyl-formate-ts.xyz")

add_executable(check_guess c/check_guess.c)
add_executable(c_api c/api.c)
add_executable(c_guest c/guest.c)
foreach(program check_guess c_api c_guest)
  target_link_libraries(${program} PRIVATE oard::oard Threads::Threads m)
endforeach()
add_executable(fortran_api fortran/api.f90)
target_link_libraries(fortran_api PRIVATE oard::fortran)

set(drivers guess_fortran guess_c guess_cpp)
if(TARGET oard::static)
  add_executable(guess_static ../examples/guess.c)
  target_link_libraries(guess_static PRIVATE oard::static)
  list(APPEND drivers guess_static)
endif()
foreach(driver ${drivers})
  add_test(NAME ${driver} COMMAND sh -c [["$0" "$1" "$2" | "$3" "$4"]]
    $<TARGET_FILE:${driver}> ${ends} $<TARGET_FILE:check_guess> "${saddle}")
endforeach()

add_test(NAME c_api COMMAND c_api ${ends} "${saddle}" "${PROJECT_SOURCE_DIR}/models/pair.safetensors")
add_test(NAME c_guest COMMAND c_guest ${ends})
add_test(NAME fortran_api COMMAND fortran_api ${ends} "${saddle}")
# These print only what fails, so any output is a failure or comes from the library.
set_tests_properties(c_api c_guest fortran_api PROPERTIES FAIL_REGULAR_EXPRESSION ".")

# tch exports a few symbols of its own.
if(NOT OARD_TORCH)
  add_test(NAME exports COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-exports"
    $<TARGET_FILE:oard::oard> "${PROJECT_SOURCE_DIR}/include/oard.h")
endif()
