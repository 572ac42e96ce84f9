# gpushade_add_kernels(TARGET FILE... [FLAGS flag...])
#
# Compiles each NAME.tmpl to NAME.h, which TARGET can include. Needs CMake 3.20.

cmake_policy(VERSION 3.20)
find_program(GPUSHADE_EXECUTABLE gpushade REQUIRED)

function(gpushade_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "FLAGS")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels")
  foreach(source IN LISTS ARG_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM LAST_ONLY name)
    cmake_path(REPLACE_EXTENSION source LAST_ONLY .tune.json OUTPUT_VARIABLE tuning)
    # A tuning file that is new is in no depfile yet.
    file(GLOB tuning CONFIGURE_DEPENDS "${tuning}")
    set(header "${folder}/${name}.h")
    add_custom_command(
      OUTPUT "${header}"
      COMMAND "${GPUSHADE_EXECUTABLE}" compile ${ARG_FLAGS} -MF "${header}.d" -o "${header}" "${source}"
      DEPENDS "${source}" ${tuning}
      DEPFILE "${header}.d"
      VERBATIM)
    target_sources(${target} PRIVATE "${header}")
  endforeach()
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
