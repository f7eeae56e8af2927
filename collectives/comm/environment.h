/* Changing the environment while a library's threads read it. */
#ifndef CM_ENVIRONMENT_H
#define CM_ENVIRONMENT_H

/* As setenv, or unsetenv for NULL, but safe beside any getenv. One thread at a time may call it. */
void cm_put_environment(const char *name, const char *value);

#endif
