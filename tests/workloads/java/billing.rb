# usage: billing.rb MILLISECONDS, of CPU time
require "java"

class Bill
  def [](index)
    index += 7 while index < 2000
    index
  end

  def line_total(index)
    self[index] * 2
  end

  def settle!(count)
    total = 0
    count.times { |index| total += line_total(index) }
    total
  end
end

threads = java.lang.management.ManagementFactory.thread_mx_bean
stop = threads.current_thread_cpu_time + Integer(ARGV[0]) * 1_000_000
10.times { Bill.new.settle!(1000) } while threads.current_thread_cpu_time < stop
