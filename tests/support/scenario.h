/* The main() of a test program that plays one of several scenarios, named by its first argument. */
#pragma once

#include <stddef.h>

struct scenario {
    const char *name;
    void (*play)(void);
};

#define SCENARIO_MAIN(...)                                                                                   \
    int main(int argc, char **argv)                                                                          \
    {                                                                                                        \
        static const struct scenario scenarios[] = {__VA_ARGS__, {NULL, NULL}};                              \
        return scenario_main(scenarios, argc, argv);                                                         \
    }

/* An argument of SCENARIO_MAIN. */
#define PLAY(function)                                                                                       \
    {                                                                                                        \
#function, function                                                                                  \
    }

int scenario_main(const struct scenario *scenarios, int argc, char **argv);

/* The words behind the scenario's name, from 0 on. The program ends if a word is missing. */
char *scenario_word(int index);
unsigned scenario_number(int index, unsigned otherwise);

/* A line on stdout, unbuffered, so that neither fork nor _exit matters. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* Waits for a child, which must end with status 0. */
void reap(int pid);
