SELECT {status}, count(*) FROM {tasks} t WHERE {filter} GROUP BY 1
