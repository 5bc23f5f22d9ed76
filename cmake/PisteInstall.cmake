# `cmake --install` gives the headers, both libraries, the command and the package
# for find_package(piste).
option(PISTE_INSTALL "Have `cmake --install` install piste" ${PROJECT_IS_TOP_LEVEL})
if(NOT PISTE_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/piste")

install(DIRECTORY "${PROJECT_SOURCE_DIR}/runtime/include/piste" TYPE INCLUDE)
install(TARGETS piste piste_testing EXPORT pisteTargets)
install(TARGETS piste_command)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/tools/cluster" "${PROJECT_SOURCE_DIR}/tools/starter"
        DESTINATION "${CMAKE_INSTALL_DATADIR}/piste" PATTERN __pycache__ EXCLUDE)
install(FILES "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/CHANGELOG.md" TYPE DOC)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" TYPE DOC)
install(EXPORT pisteTargets NAMESPACE piste:: DESTINATION "${package_folder}")

configure_file("${CMAKE_CURRENT_LIST_DIR}/pisteConfig.cmake.in" pisteConfig.cmake @ONLY)
write_basic_package_version_file(pisteConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(
  FILES "${PROJECT_BINARY_DIR}/pisteConfig.cmake"
        "${PROJECT_BINARY_DIR}/pisteConfigVersion.cmake"
        "${CMAKE_CURRENT_LIST_DIR}/PisteDependencies.cmake"
        "${CMAKE_CURRENT_LIST_DIR}/PisteProtobuf.cmake"
  DESTINATION "${package_folder}")

if(PROJECT_IS_TOP_LEVEL)
  include("${CMAKE_CURRENT_LIST_DIR}/PisteDeb.cmake")
endif()
