cmake_minimum_required(VERSION 3.20)
project(enhance C)

execute_process(COMMAND gpushade paths cmake OUTPUT_VARIABLE gpushade_cmake
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${gpushade_cmake}")

option(VULKAN "Use Vulkan in place of OpenGL ES")
if(VULKAN)
  add_executable(enhance vulkan.c)
  gpushade_add_kernels(enhance enhance.tmpl FLAGS --target vulkan)
  target_link_libraries(enhance vulkan)
else()
  add_executable(enhance main.c)
  gpushade_add_kernels(enhance enhance.tmpl)
  target_link_libraries(enhance EGL GLESv2)
endif()
