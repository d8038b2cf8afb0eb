# Downloads, each checked by its SHA-256. They set <name>_SOURCE_DIR.
include(FetchContent)

set(STREAMSAN_DOWNLOADS "$ENV{STREAMSAN_DOWNLOADS}" CACHE PATH
  "A folder with copies of the downloads, for a build without a network")

function(download name file url hash)
  if(STREAMSAN_DOWNLOADS AND EXISTS ${STREAMSAN_DOWNLOADS}/${file})
    set(url ${STREAMSAN_DOWNLOADS}/${file})
  else()
    message(STATUS "Downloading ${url}. Without a network, name a folder that has it as ${file} in STREAMSAN_DOWNLOADS.")
  endif()
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${hash}
    SOURCE_SUBDIR not-built DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# Through pip, which knows the user's mirror.
function(download_wheel name file hash)
  string(REGEX REPLACE "^([^-]+)-([^-]+)-.*" "\\1==\\2" requirement ${file})
  set(wheel ${STREAMSAN_DOWNLOADS}/${file})
  if(NOT STREAMSAN_DOWNLOADS OR NOT EXISTS ${wheel})
    set(wheel ${CMAKE_BINARY_DIR}/${file})
  endif()
  if(NOT EXISTS ${wheel})
    execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --no-deps --only-binary :all:
      --dest ${CMAKE_BINARY_DIR} ${requirement} OUTPUT_QUIET ERROR_QUIET)
  endif()
  if(NOT EXISTS ${wheel})
    message(FATAL_ERROR "The build needs ${requirement}, and pip cannot download it. "
      "Name a folder that has ${file} in STREAMSAN_DOWNLOADS.")
  endif()
  file(SHA256 ${wheel} found)
  if(NOT found STREQUAL hash)
    message(FATAL_ERROR "${wheel} has the SHA-256 ${found}, and not ${hash}.")
  endif()
  set(folder ${CMAKE_BINARY_DIR}/_deps/${name})
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${folder})
  set(${name}_SOURCE_DIR ${folder} PARENT_SCOPE)
endfunction()
