// Only ever compiled: a small file of a C++ project, which takes well under a second.
#include <map>
#include <vector>

std::map<int, long> totals_by_customer(const std::vector<std::pair<int, long>> &items) {
    std::map<int, long> totals;
    for (const auto &[customer, price] : items)
        totals[customer] += price;
    return totals;
}
