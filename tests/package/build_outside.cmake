# Builds and runs the project in outside/, in the emptied folder WORK. It gets piste from the last
# commit of the checkout FETCH_FROM, or else by installing the build INSTALL_FROM. SETTINGS is a
# script of cache entries for it.
function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE "${WORK}")
if(FETCH_FROM)
  execute_process(COMMAND git -C "${FETCH_FROM}" rev-parse HEAD OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(source "-DPISTE_GIT_URL=file://${FETCH_FROM}" "-DPISTE_GIT_TAG=${commit}")
else()
  run("${CMAKE_COMMAND}" --install "${INSTALL_FROM}" --prefix "${WORK}/installed")
  # A package must not depend on where it was installed.
  file(RENAME "${WORK}/installed" "${WORK}/moved")
  set(source "-Dpiste_ROOT=${WORK}/moved")
endif()

run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}/outside" -B "${WORK}/build" -C "${SETTINGS}"
    ${source})
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
run("${CMAKE_COMMAND}" --build "${WORK}/build" --parallel ${cores})
run("${WORK}/build/outside")
