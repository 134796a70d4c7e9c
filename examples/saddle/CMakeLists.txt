add_executable(oard-saddle command_line.f90 main.f90 xtb_c.f90 xtb_potential.f90)
# libxtb comes first, so that its BLAS and LAPACK are loaded ahead of those inside LibTorch.
target_link_libraries(oard-saddle PRIVATE "${OARD_XTB_LIBRARY}" oard::fortran)
set_target_properties(oard-saddle PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(OARD_INSTALL)
  file(RELATIVE_PATH library_directory "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(oard-saddle PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  set_property(TARGET oard-saddle APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${library_directory}")
  install(TARGETS oard-saddle)
endif()
