find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(TBB REQUIRED)

add_subdirectory(reference)
add_subdirectory(compiler)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.cpp device/*.cpp)
hipkiln_layer(runtime ${sources})
target_link_libraries(hipkiln_runtime
  PUBLIC hipkiln_generator hipkiln_reference hipkiln_compiler hipkiln_templates Threads::Threads
  PRIVATE Boost::context TBB::tbb ${CMAKE_DL_LIBS})
set_source_files_properties(api/version.cpp PROPERTIES COMPILE_DEFINITIONS HIPKILN_VERSION="${PROJECT_VERSION}")

# The library that users link: the layers' own objects, with only the public API exported.
add_library(hipkiln SHARED $<TARGET_OBJECTS:hipkiln_runtime> $<TARGET_OBJECTS:hipkiln_generator>)
add_library(hipkiln::hipkiln ALIAS hipkiln)
hipkiln_defaults(hipkiln)
target_link_libraries(hipkiln PRIVATE hipkiln_runtime)
target_include_directories(hipkiln INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/generator/include>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(hipkiln PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(hipkiln PROPERTIES
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(PROJECT_IS_TOP_LEVEL)
  add_executable(launch_cost EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/launch_cost.cpp)
  hipkiln_defaults(launch_cost)
  target_link_libraries(launch_cost PRIVATE hipkiln_runtime)
endif()
