// All that a service needs. Read app.h first, then processor.h, context.h and state.h.
#pragma once

#include <piste/app.h>
#include <piste/codec.h>
#include <piste/concurrent.h>
#include <piste/context.h>
#include <piste/database.h>
#include <piste/format.h>
#include <piste/processor.h>
#include <piste/producer.h>
#include <piste/state.h>
#include <piste/timers.h>
#include <piste/topic.h>
#include <piste/view.h>
#include <piste/windows.h>
