cmake_minimum_required(VERSION 3.20)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(oard VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
include(CheckLanguage)
check_language(Fortran)
set(has_fortran OFF)
if(CMAKE_Fortran_COMPILER)
  set(has_fortran ON)
endif()

option(OARD_FORTRAN "Build the Fortran module" ${has_fortran})
option(OARD_TORCH "Build with LibTorch, for CUDA and the diffusion model; run the build through scripts/with-libtorch" OFF)
option(OARD_PROGRAM "Build the oard program; if off, Cargo compiles only the library and its dependencies" ${top_level})
option(OARD_SADDLE "Build oard-saddle if libxtb is found" ${top_level})
option(OARD_INSTALL "Install oard with the project" ${top_level})
option(OARD_TESTS "Build the examples and the tests" ${top_level})
option(OARD_REQUIRE_ALL "Fail instead of skipping a component whose compiler, library or tool is missing" OFF)
set(OARD_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Cargo's target directory")
if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

function(oard_skip_component component requirement)
  if(OARD_REQUIRE_ALL)
    message(SEND_ERROR "${component} needs ${requirement}")
  endif()
  message(STATUS "oard: skipping ${component}, which needs ${requirement}")
endfunction()

find_program(OARD_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)

set(cargo_output_directory "${OARD_CARGO_DIR}/release")
set(cargo_outputs "${cargo_output_directory}/liboard.a")
set(cargo_options --release --locked --target-dir "${OARD_CARGO_DIR}")
if(OARD_PROGRAM)
  list(APPEND cargo_outputs "${cargo_output_directory}/oard")
else()
  list(APPEND cargo_options --no-default-features)
endif()
if(OARD_TORCH)
  list(APPEND cargo_options --features=torch)
endif()

set(soname "liboard.so.${PROJECT_VERSION_MAJOR}")
set(shared_library "${PROJECT_BINARY_DIR}/${soname}")
set(static_library "${PROJECT_BINARY_DIR}/liboard.a")
add_custom_target(oard_cargo ALL
  COMMAND "${OARD_CARGO}" build ${cargo_options}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output_directory}/liboard.so" "${shared_library}"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink "${soname}" "${PROJECT_BINARY_DIR}/liboard.so"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${cargo_outputs} "${PROJECT_BINARY_DIR}"
  BYPRODUCTS "${shared_library}" "${static_library}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM USES_TERMINAL)

include(bindings/cmake/oardLibraries.cmake)
oard_import_libraries(GLOBAL SHARED "${shared_library}" SONAME "${soname}" STATIC "${static_library}" TORCH ${OARD_TORCH}
  HEADERS "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/bindings/cpp")
add_dependencies(oard::oard oard_cargo)
if(TARGET oard::static)
  add_dependencies(oard::static oard_cargo)
endif()

if(OARD_FORTRAN)
  enable_language(Fortran)
  set(module_directory "${PROJECT_BINARY_DIR}/modules")
  oard_compile_fortran("${PROJECT_SOURCE_DIR}/bindings/fortran" "${module_directory}")
endif()

if(OARD_INSTALL)
  include(bindings/cmake/install.cmake)
endif()

if(OARD_SADDLE OR OARD_TESTS)
  find_library(OARD_XTB_LIBRARY xtb)
endif()

if(OARD_SADDLE)
  if(OARD_FORTRAN AND OARD_XTB_LIBRARY)
    add_subdirectory(examples/saddle)
  else()
    oard_skip_component(oard-saddle "Fortran and libxtb")
  endif()
endif()

if(OARD_TESTS)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
  endif()
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
