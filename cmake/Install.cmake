# Every path in what is installed is relative, so the prefix may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(SKBUILD)
  # A wheel can hold no links, and would have three copies. So the linker's name is a script for the linker.
  set_property(TARGET hipkiln PROPERTY VERSION)
  set(name_link NAMELINK_SKIP)
  file(GENERATE OUTPUT libhipkiln.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:hipkiln>)\n")
  install(FILES ${PROJECT_BINARY_DIR}/libhipkiln.so TYPE LIB)
endif()
install(TARGETS hipkiln EXPORT hipkiln LIBRARY ${name_link} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY generator/include/hipkiln runtime/include/hipkiln TYPE INCLUDE)
install(FILES CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)

# The library and the program look for the workers here, from their own folders.
get_property(workers GLOBAL PROPERTY HIPKILN_WORKERS)
install(TARGETS ${workers} DESTINATION libexec/hipkiln)
if(TARGET hipkiln_program)
  install(TARGETS hipkiln_program EXPORT hipkiln)
  set_target_properties(hipkiln_program PROPERTIES EXPORT_NAME program INSTALL_RPATH_USE_LINK_PATH ON)
endif()
set_target_properties(hipkiln PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hipkiln)
install(EXPORT hipkiln NAMESPACE hipkiln:: FILE hipkilnTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hipkilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/hipkilnConfig.cmake ${PROJECT_BINARY_DIR}/hipkilnConfigVersion.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hipkiln.pc.in hipkiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hipkiln.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
