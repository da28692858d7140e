# The package's folder is the install prefix of the component "python": see pyproject.toml.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS extension/*.cpp)
# A wheel serves every Python through the stable ABI, and leaves what differs among them to nanobind-backend.
if(SKBUILD_SABI_VERSION)
  set(backend BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(hipkiln_python NB_DOMAIN hipkiln NOMINSIZE NB_SUPPRESS_WARNINGS ${backend} ${sources})
hipkiln_defaults(hipkiln_python)
target_link_libraries(hipkiln_python PRIVATE hipkiln_runtime)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(hipkiln_python PRIVATE LINKER:--version-script=${exports})
set_target_properties(hipkiln_python PROPERTIES LINK_DEPENDS ${exports})
set_target_properties(hipkiln_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON)

set(stub ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi)
nanobind_add_stub(hipkiln_python_stub
  MODULE _core
  OUTPUT ${stub}
  PYTHON_PATH $<TARGET_FILE_DIR:hipkiln_python>
  DEPENDS hipkiln_python)
# The functions that follow the library's tables have their stubs in attributes of the module.
function(add_table_stubs module attribute)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${module}.pyi)
  add_custom_command(TARGET hipkiln_python POST_BUILD
    COMMAND Python::Interpreter -c "import _core, sys; open(sys.argv[1], 'w', encoding='utf-8').write(_core.${attribute})"
      ${file}
    WORKING_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    BYPRODUCTS ${file}
    VERBATIM)
  install(FILES ${file} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endfunction()
add_table_stubs(_ops _op_stubs)
add_table_stubs(_elementwise _elementwise_stubs)

get_property(workers GLOBAL PROPERTY HIPKILN_WORKERS)
install(TARGETS hipkiln_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${stub} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS hipkiln_program DESTINATION bin COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ${workers} DESTINATION libexec/hipkiln COMPONENT python EXCLUDE_FROM_ALL)
