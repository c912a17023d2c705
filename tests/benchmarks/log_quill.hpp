// SPDX-License-Identifier: MIT
// Quill as log_cost.c's peer, with its defaults: a growing queue, and a thread that writes text.
#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/FileSink.h>

static quill::Logger *logger;

static void peer_open(const char *path)
{
	quill::Backend::start();
	logger = quill::Frontend::create_or_get_logger(
		"root", quill::Frontend::create_or_get_sink<quill::FileSink>(path));
	LOG_INFO(logger, "calibrate the clock");
	logger->flush_log();
}

#define peer_log(a, b) LOG_INFO(logger, "Read page {} of {}", a, b)
#define peer_flush() logger->flush_log()
