# The web page, as one HTML file. Without Node.js and npm the program is built without it.
# Sets WEB_PAGE, which is then empty.

option(LAPWING_WEB "Build the web page, if Node.js and npm are there" ON)
find_program(NODE_PROGRAM NAMES node nodejs)
find_program(NPM_PROGRAM npm)
set(WEB ${PROJECT_SOURCE_DIR}/web)
set(WEB_PAGE "")

if(LAPWING_WEB AND NODE_PROGRAM AND NPM_PROGRAM)
    set(WEB_PACKAGES ${WEB}/node_modules/.package-lock.json)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${WEB}/package-lock.json)
    set(NPM_FAILED 0)
    if(NOT EXISTS ${WEB_PACKAGES} OR NOT ${WEB_PACKAGES} IS_NEWER_THAN ${WEB}/package-lock.json)
        execute_process(COMMAND ${NPM_PROGRAM} ci --no-audit --no-fund --ignore-scripts
                        WORKING_DIRECTORY ${WEB} RESULT_VARIABLE NPM_FAILED OUTPUT_QUIET)
    endif()
    if(NPM_FAILED)
        message(WARNING "npm could not install the page's libraries, so there is no web page")
    else()
        set(WEB_PAGE ${PROJECT_BINARY_DIR}/page.html)
    endif()
elseif(LAPWING_WEB)
    message(WARNING "Node.js or npm is missing, so there is no web page: no `view` or `report`")
endif()

if(WEB_PAGE)
    file(GLOB_RECURSE WEB_SOURCES CONFIGURE_DEPENDS ${WEB}/src/*)
    add_custom_command(OUTPUT ${WEB_PAGE} COMMAND ${NODE_PROGRAM} build.mjs ${WEB_PAGE}
                       DEPENDS ${WEB_SOURCES} ${WEB}/build.mjs ${WEB}/package-lock.json
                       WORKING_DIRECTORY ${WEB})
    set_source_files_properties(src/web/page.c PROPERTIES OBJECT_DEPENDS ${WEB_PAGE}
                                COMPILE_DEFINITIONS WEB_PAGE_PATH="${WEB_PAGE}")
endif()
