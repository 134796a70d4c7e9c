// Helpers for the C++ tests, which print only on failure.
#include <cmath>
#include <cstdlib>
#include <iostream>

#include <oard.hpp>

#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define EXPECT_ERROR(call, status, message) expect(throws_error([&] { call; }, (status), (message)), #call, __LINE__)

inline void expect(bool condition, const char *expression, int line) {
    if (condition) return;
    std::cout << "line " << line << ": " << expression << " (last error: " << oard_last_error() << ")\n";
    std::exit(EXIT_FAILURE);
}

template <class Call> bool throws_error(Call call, oard_status status, const char *message) try {
    call();
    return false;
} catch (const oard::Error &error) {
    return error.status == status && std::string(error.what()).find(message) != std::string::npos;
}
