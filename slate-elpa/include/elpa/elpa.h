/* The C and C++ interface of the library that takes the place of ELPA. */
#ifndef SLATE_ELPA_H
#define SLATE_ELPA_H

#include <elpa/elpa_configured_options.h>
#include <elpa/elpa_constants.h>
#include <elpa/elpa_generic.h>
#include <elpa/elpa_version.h>
#include <limits.h>

#endif
