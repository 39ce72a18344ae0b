#pragma once

#define PERFSTREAM_VERSION "0.1.0"
