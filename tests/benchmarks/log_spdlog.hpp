// SPDX-License-Identifier: MIT
// spdlog as log_cost.c's peer: its thread-safe file logger.
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/spdlog.h>

static std::shared_ptr<spdlog::logger> logger;

static void peer_open(const char *path)
{
	logger = spdlog::basic_logger_mt("root", path);
}

#define peer_log(a, b) logger->info("Read page {} of {}", a, b)
#define peer_flush() logger->flush()
