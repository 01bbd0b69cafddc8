# Two components: `library` is the CMake package, and `programs` is what the .deb holds.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/skiff)

# Installs targets that need the same libraries, so that skiff-config.cmake can leave them out.
function(skiff_export set)
  install(TARGETS ${ARGN} EXPORT ${set} COMPONENT library)
  install(EXPORT ${set} NAMESPACE skiff:: DESTINATION ${package_dir} COMPONENT library)
endfunction()

skiff_export(skiff-common skiff_base skiff_lease skiff_admission)
skiff_export(skiff-node skiff_front_skiff skiff_store skiff_raftless)
install(DIRECTORY store/include/skiff lease/include/skiff raftless/include/skiff
  TYPE INCLUDE COMPONENT library)
if(SKIFF_BUILD_SERVER)
  skiff_export(skiff-client skiff_front_client skiff_proto skiff_wire skiff_client)
  skiff_export(skiff-server skiff_front_server skiff_server)
  install(DIRECTORY api/include/skiff TYPE INCLUDE COMPONENT library)
endif()

write_basic_package_version_file(skiff-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/skiff-config.cmake ${PROJECT_BINARY_DIR}/skiff-config-version.cmake
  DESTINATION ${package_dir} COMPONENT library)

if(SKIFF_BUILD_PROGRAMS)
  install(TARGETS skiffd skiffctl COMPONENT programs)
  install(FILES packaging/skiffd.service DESTINATION lib/systemd/system COMPONENT programs)
  install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT programs)
  if(SKIFF_STATIC_ROOT)
    install(DIRECTORY ${SKIFF_STATIC_ROOT}/../licences TYPE DOC COMPONENT programs OPTIONAL)
  endif()

  set(CPACK_GENERATOR DEB)
  set(CPACK_COMPONENTS_ALL programs)
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Skiff authors")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME skiff)
  set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION
    "A durable key-value store that speaks etcd's protocol, and its command-line client.")
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${PROJECT_SOURCE_DIR}/packaging/debian/postinst ${PROJECT_SOURCE_DIR}/packaging/debian/prerm)
  include(CPack)
endif()
