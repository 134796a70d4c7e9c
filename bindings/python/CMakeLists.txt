# The build that pip runs: only the library, without the oard program and its dependencies.
cmake_minimum_required(VERSION 3.20)
project(oard_wheel LANGUAGES C)

set(OARD_FORTRAN OFF)
set(OARD_PROGRAM OFF)
add_subdirectory(../.. library)
install(FILES $<TARGET_FILE:oard::oard> DESTINATION oard RENAME liboard.so)
install(FILES ../../LICENSE-APACHE ../../LICENSE-MIT DESTINATION "${SKBUILD_METADATA_DIR}/licenses")
