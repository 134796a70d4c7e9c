/* Switches between the host's floating-point environment and the default one. This is C because only
   <fenv.h> defines the type of an environment. */
#include <fenv.h>

/* Calls `function` with traps masked and round-to-nearest, and passes it the saved host environment.
   Then restores that environment, status flags included. */
void oard_with_default_float_environment(void (*function)(void *data, void *host), void *data) {
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    function(data, &host);
    fesetenv(&host);
}

/* Calls `function` in the saved host environment, and saves the flags and modes that it leaves. */
void oard_with_host_float_environment(void (*function)(void *data, void *host), void *data, void *host) {
    fesetenv(host);
    function(data, host);
    fegetenv(host);
    fesetenv(FE_DFL_ENV);
}
