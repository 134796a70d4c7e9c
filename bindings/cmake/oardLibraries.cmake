# Defines oard's targets, both in its source tree and in an installed package.

# Imports oard::oard, and oard::static unless the build has LibTorch.
function(oard_import_libraries)
  cmake_parse_arguments(PARSE_ARGV 0 arg GLOBAL "SHARED;SONAME;STATIC;TORCH" HEADERS)
  set(scope "")
  if(arg_GLOBAL)
    set(scope GLOBAL)
  endif()
  add_library(oard::oard SHARED IMPORTED ${scope})
  set_target_properties(oard::oard PROPERTIES
    IMPORTED_LOCATION "${arg_SHARED}" IMPORTED_SONAME "${arg_SONAME}" INTERFACE_INCLUDE_DIRECTORIES "${arg_HEADERS}")
  if(NOT arg_TORCH)
    add_library(oard::static STATIC IMPORTED ${scope})
    # Not Threads::Threads, which a project with only Fortran cannot find.
    set_target_properties(oard::static PROPERTIES
      IMPORTED_LOCATION "${arg_STATIC}" INTERFACE_INCLUDE_DIRECTORIES "${arg_HEADERS}" INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  endif()
endfunction()

# Compiles oard::fortran from the module's source.
function(oard_compile_fortran source_directory module_directory)
  add_library(oard_fortran STATIC "${source_directory}/oard_c.f90" "${source_directory}/oard.f90")
  add_library(oard::fortran ALIAS oard_fortran)
  set_target_properties(oard_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${module_directory}" POSITION_INDEPENDENT_CODE ON EXPORT_NAME fortran)
  target_include_directories(oard_fortran PUBLIC "$<BUILD_INTERFACE:${module_directory}>")
  target_link_libraries(oard_fortran PUBLIC oard::oard)
  # Without it, gfortran keeps large local arrays in static memory, which threads would share.
  target_compile_options(oard_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-frecursive>)
endfunction()
