/* An alarm that `votes` of the last `windows` raise, and that as many clear. */
#ifndef PYRO_ALARM_H
#define PYRO_ALARM_H

#include "detection.h"

typedef struct {
    unsigned votes, windows, next;
    pyro_verdict recent[PYRO_MAX_WINDOWS];
    pyro_state state;
} pyro_alarm;

/* Returns 0 unless 1 <= votes <= windows <= PYRO_MAX_WINDOWS. */
int pyro_alarm_init(pyro_alarm *alarm, unsigned votes, unsigned windows);

pyro_state pyro_alarm_update(pyro_alarm *alarm, pyro_verdict verdict);

#endif
